"""Classes that lie along a scale. They are summed as any classes are, and tested for a trend."""
