library_sources += files(
  'call_order.c',
  'merge.c',
  'recording.c',
  'run.c',
  'self.c',
)
