"""What every table is once it is open: batches of cells, and how those write numbers."""
