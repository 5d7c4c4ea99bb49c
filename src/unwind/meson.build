library_sources += files(
  'code_file.c',
  'jit_map.c',
  'mapped_code.c',
  'namer.c',
  'narrow.c',
  'source_index.c',
  'space.c',
  'table.c',
)
