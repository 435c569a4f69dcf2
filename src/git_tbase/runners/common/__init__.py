"""Building blocks for runners: command lines, test ids, failure texts, manifests and a base class."""
