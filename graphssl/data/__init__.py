"""What a job is given: rows with their ids, typed columns, labels and perhaps a graph."""
