"""Systems, their order, their clock and the resources that they share."""
