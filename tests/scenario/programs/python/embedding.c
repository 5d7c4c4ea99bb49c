/* Python as a library, in a program of another name. */
#include <Python.h>

int main(int count, char **words)
{
    return Py_BytesMain(count, words);
}
