"""Tables with a row for each box: TensorFlow's, RetinaNet's, Open Images and any other."""
