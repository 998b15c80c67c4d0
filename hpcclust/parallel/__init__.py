"""Moving data between ranks and sharing work between threads; knows no clustering."""
