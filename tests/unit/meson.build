cmocka = dependency('cmocka', required: false)

unit_tests = [
  'analysis',
  'base',
  'compiler',
  'merge',
  'flames',
  'heap',
  'object',
  'output',
  'patch',
  'recording',
  'runtime',
  'script_hits',
  'script_output',
  'script_syntax',
  'spec',
  'text_shape',
  'tracepoint',
  'unwind',
]

# What a test needs besides its own file and the library.
more_sources = {
  'runtime': files('stepped_thread_x86_64.c'),
  'script_hits': files('stepped_thread_x86_64.c'),
  'compiler': files(
    'made_up_target.c',
    'random_expression.c',
    '../../src/runtime/fetch.c',
    '../../src/runtime/safe_read.c',
  ),
}

if cmocka.found()
  foreach name : unit_tests
    test(name, executable('test_' + name, 'test_' + name + '.c', more_sources.get(name, []),
      include_directories: includes,
      link_with: library,
      dependencies: [libraries, cmocka],
      build_by_default: false,
    ), timeout: 120)
  endforeach
else
  # With no test at all, `meson test` would succeed.
  test('cmocka is missing', find_program('false'))
endif
