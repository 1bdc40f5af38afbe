"""From measurements and images to probabilities, and from those and the laboratory to a conclusion."""
