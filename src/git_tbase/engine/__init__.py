"""What the operations share: resolve, plan, measure, confirm and persist."""
