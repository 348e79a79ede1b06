"""A name, YAML file or user object to a `Method`."""
