library_sources += files(
  'borrowed_stack.c',
  'scope.c',
  'selection.c',
  'stub_log.c',
  'undecided.c',
)
