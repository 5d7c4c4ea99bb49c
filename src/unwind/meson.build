library_sources += files(
  'code_file.c',
  'frame_pointer.c',
  'jit_map.c',
  'mapped_code.c',
  'namer.c',
  'narrow.c',
  'python_names.c',
  'snapshot_stack.c',
  'source_index.c',
  'space.c',
  'table.c',
)
