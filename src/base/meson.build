library_sources += files(
  'buffer.c',
  'demangle.c',
  'error.c',
  'map.c',
  'memory.c',
  'nearest.c',
  'pool.c',
  'sort.c',
  'stable_array.c',
)
