/*
 * Python's own allocator. A build with profile feedback has a copy of it inlined at most calls,
 * behind a test that the pointer in its table is still the usual function. No hook would see those
 * calls.
 *
 * So the tables are pointed at jumps to those functions, as Python's own PyMem_SetAllocator would
 * do. The jumps lie past the end of Python's code, in its last page, and stay valid if sonde is
 * killed.
 */
#ifndef SOURCE_HEAP_PYTHON_H
#define SOURCE_HEAP_PYTHON_H

#include "source/heap/heap_source.h"

/* Adds the functions of the allocator, if the object has one. */
void heap_find_python(struct heap_source *source, struct object *object,
                      struct found_allocators *found);

/* The operations of an inner source. */
void heap_redirect_python(struct inner_source *inner, struct tracer *tracer, struct thread *thread);
void heap_restore_python(struct inner_source *source, const struct process *process);

#endif
