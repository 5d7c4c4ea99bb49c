library_sources += files(
  'jit_map.c',
  'module.c',
  'namer.c',
  'narrow.c',
  'source_index.c',
  'space.c',
  'table.c',
)
