"""Files, folders and Hub names to a Spec, and back."""
