"""Labels on their way in and out: trial readings, bringing in, and export."""
