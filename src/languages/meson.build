library_sources += files(
  'go/go.c',
  'jvm/jvm.c',
  'language.c',
  'python/allocator.c',
  'python/layouts.c',
  'python/python.c',
  'v8/v8.c',
)
