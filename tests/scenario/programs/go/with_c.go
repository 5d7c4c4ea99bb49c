// Built beside another file, this makes C's linker link the program.
package main

// static int twice(int n) { return 2 * n; }
import "C"

var four = C.twice(2)
