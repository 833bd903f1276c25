"""One formula a file. Each checks its options, knows its columns, and computes them."""
