"""From a method's scores to classes, and to how sure each is."""
