"""One revision for each format of the warehouse, named r0001, r0002 and so on."""
