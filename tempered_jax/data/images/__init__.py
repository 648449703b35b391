"""Images: the paper's data sets, any other in TensorFlow Datasets, and your own folders."""
