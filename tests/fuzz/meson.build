foreach name : [
  'debug_info',
  'definitions',
  'jit_files',
  'jvm',
  'object',
  'perf_data',
  'python',
  'recording',
  'ring',
  'script',
  'tracepoint',
  'unwind',
  'values',
]
  executable('fuzz_' + name, 'fuzz_' + name + '.c',
    include_directories: includes,
    link_with: library,
    dependencies: libraries,
    link_args: '-fsanitize=fuzzer',
    build_by_default: get_option('fuzzers'),
  )
endforeach
