"""The speed-up that each family aims at, in the order of the manual."""

TARGETS = {
    "depthwise 3x3, f32": 1.5,
    "depthwise 5x5 and 7x7, f32": 1.6,
    "depthwise 9x9 and up, f32": 1.7,
    "depthwise 3x3, i8": 2.3,
    "depthwise 5x5 and up, i8": 3.0,
    "depthwise_backward_data, f32": 1.0,
    "depthwise_backward_filter, f32": 1.0,
    "conv1x1, f32": 1.0,
    "conv1x1, i8": 1.1,
    "local, batch 1, f32": 1.5,
    "local, larger batches, f32": 2.0,
    "rotate, 1 ch, u8": 2.0,
    "rotate, 3 ch, u8": 3.5,
    "rotate, 4 ch, u8": 2.0,
    "rotate, f32": 2.5,
    "relayout, f32": 1.8,
    "relayout, i8": 8.0,
}
