"""Labels wines in mixed units from five of each kind. The data is Forina's, as shipped with scikit-learn."""

from sklearn.datasets import load_wine

import graphssl

wines = load_wine(as_frame=True).frame
truth = wines.pop("target").map({0: "first", 1: "second", 2: "third"})
wines["cultivar"] = truth.groupby(truth).sample(5, random_state=0)  # the other rows stay blank

result = graphssl.propagate(wines, "cultivar")
print(result.summary())
print(result.to_frame().nsmallest(5, "confidence"))
print(f"accuracy: {(result.labels == truth).mean():.0%}")
