library_sources += files(
  'aggregate.c',
  'call_graph.c',
  'durations.c',
  'grouping.c',
  'histogram.c',
  'open_calls.c',
  'profile.c',
  'heap/blocks.c',
  'heap/heap.c',
  'heap/sites.c',
)
