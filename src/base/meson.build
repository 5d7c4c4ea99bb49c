library_sources += files(
  'buffer.c',
  'demangle.c',
  'error.c',
  'json.c',
  'map.c',
  'memory.c',
  'nearest.c',
  'pool.c',
  'sort.c',
  'stable_array.c',
  'text.c',
  'units.c',
)
