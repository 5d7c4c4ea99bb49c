cmocka = dependency('cmocka', required: false)

unit_tests = [
  'analysis',
  'base',
  'merge',
  'flames',
  'heap',
  'object',
  'output',
  'patch',
  'recording',
  'spec',
  'tracepoint',
  'unwind',
]

if cmocka.found()
  foreach name : unit_tests
    test(name, executable('test_' + name, 'test_' + name + '.c',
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
