"""What training, benchmarks and tests share: where the data is, built inputs, and running servers."""
