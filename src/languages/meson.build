library_sources += files(
  'go/go.c',
  'jvm/code_cache.c',
  'jvm/frames.c',
  'jvm/jvm.c',
  'jvm/layout.c',
  'jvm/methods.c',
  'language.c',
  'python/allocator.c',
  'python/layouts.c',
  'python/python.c',
  'v8/names.c',
  'v8/v8.c',
)
