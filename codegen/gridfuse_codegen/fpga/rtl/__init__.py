"""The hardware, in Amaranth. Each function adds one block to a parent module. docs/fpga.md has the overview."""
