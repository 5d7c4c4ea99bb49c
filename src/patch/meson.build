library_sources += files(
  'body.c',
  'code_map.c',
  'locate.c',
  'patching.c',
  'pins.c',
  'plan.c',
  'reach.c',
  'restartable.c',
  'skip.c',
  'stubs.c',
  'sweep.c',
  'window.c',
)
