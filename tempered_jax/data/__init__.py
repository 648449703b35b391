"""Tables, images and `.npz` files, each read into a task."""
