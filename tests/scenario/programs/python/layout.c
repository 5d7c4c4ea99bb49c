/* Prints where a CPython's own headers put what sonde reads, as a row of its table of layouts. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define VALUE(name, value) printf(".%s = %zu,\n", #name, (size_t)(value))
#define OFFSET(name, type, member) VALUE(name, offsetof(type, member))

int main(void)
{
    VALUE(minor, PY_MINOR_VERSION);
    OFFSET(runtime_interpreters, _PyRuntimeState, interpreters.head);
    OFFSET(runtime_main_thread, _PyRuntimeState, main_thread);
    OFFSET(interpreter_next, PyInterpreterState, next);
    OFFSET(thread_next, PyThreadState, next);
    OFFSET(thread_id, PyThreadState, thread_id);
    OFFSET(code_file, PyCodeObject, co_filename);
    OFFSET(code_first_line, PyCodeObject, co_firstlineno);
    VALUE(text_of_ascii, sizeof(PyASCIIObject));
    VALUE(text_of_others, sizeof(PyCompactUnicodeObject));
#if PY_MINOR_VERSION < 12
    OFFSET(runtime_gil, _PyRuntimeState, ceval.gil);
#else
    OFFSET(interpreter_gil, PyInterpreterState, ceval.gil);
#endif
    OFFSET(gil_holder, struct _gil_runtime_state, last_holder);
    OFFSET(gil_is_locked, struct _gil_runtime_state, locked);
    OFFSET(gil_mutex, struct _gil_runtime_state, mutex);
    VALUE(gil_size, sizeof(struct _gil_runtime_state));
#if PY_MINOR_VERSION < 11
    OFFSET(interpreter_threads, PyInterpreterState, tstate_head);
    OFFSET(thread_frame, PyThreadState, frame);
    OFFSET(frame_previous, PyFrameObject, f_back);
    OFFSET(frame_code, PyFrameObject, f_code);
    OFFSET(frame_instruction, PyFrameObject, f_lasti);
    OFFSET(code_name, PyCodeObject, co_name);
#else
    OFFSET(interpreter_threads, PyInterpreterState, threads.head);
    OFFSET(frame_previous, _PyInterpreterFrame, previous);
    OFFSET(frame_owner, _PyInterpreterFrame, owner);
    OFFSET(code_name, PyCodeObject, co_qualname);
    OFFSET(code_first_traceable, PyCodeObject, _co_firsttraceable);
    OFFSET(code_instructions, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION == 9
    OFFSET(code_lines, PyCodeObject, co_lnotab);
#else
    OFFSET(code_lines, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION == 10
    OFFSET(thread_loop, PyThreadState, cframe);
    OFFSET(loop_previous, CFrame, previous);
#elif PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    OFFSET(thread_loop, PyThreadState, cframe);
    OFFSET(loop_previous, _PyCFrame, previous);
    OFFSET(loop_frame, _PyCFrame, current_frame);
    OFFSET(frame_code, _PyInterpreterFrame, f_code);
    OFFSET(frame_instruction, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
    OFFSET(thread_frame, PyThreadState, current_frame);
    OFFSET(frame_code, _PyInterpreterFrame, f_executable);
    OFFSET(frame_instruction, _PyInterpreterFrame, instr_ptr);
    OFFSET(described_interpreters, _Py_DebugOffsets, runtime_state.interpreters_head);
    OFFSET(described_next, _Py_DebugOffsets, interpreter_state.next);
    OFFSET(described_threads, _Py_DebugOffsets, interpreter_state.threads_head);
#endif
#if PY_MINOR_VERSION == 11
    OFFSET(frame_is_entry, _PyInterpreterFrame, is_entry);
#endif
    return 0;
}
