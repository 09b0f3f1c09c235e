"""The ground under every place of a storey: `facets` are joined into `sheets`, which give a `height_map`."""
