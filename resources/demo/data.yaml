# Drawn scenes, with some mistakes planted for you to find.
train: images/train
val: images/val
names:
  0: person
  1: car
  2: bicycle
  3: dog
  4: bus
  5: traffic light
