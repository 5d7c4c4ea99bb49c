library_sources += files(
  'heap/heap_source.c',
  'heap/filter.c',
  'heap/allocators.c',
  'background.c',
  'borrowed_stack.c',
  'custom/custom.c',
  'custom/sink.c',
  'merge.c',
  'recording.c',
  'run.c',
  'selection.c',
  'stub_log.c',
  'self.c',
  'undecided.c',
)
subdir('kernel')
subdir('probes')
