// Passes interfaces and maps that lead nowhere, or round in a circle, and never uses them.
package main

import (
	"fmt"
	"runtime/debug"
	"unsafe"
)

//go:noinline
func take(m map[string]int, err error) {}

// Outside the heap, and without pointers, so that the collector does not mind them.
var header, circle [512]uintptr

func main() {
	debug.SetGCPercent(-1)
	self := uintptr(unsafe.Pointer(&circle))
	for i := range circle {
		circle[i] = self
	}
	for _, word := range []uintptr{1 << 40, self, ^uintptr(0), 0x0101010101010101} {
		for i := range header {
			header[i] = word
		}
		pointer, pair := uintptr(unsafe.Pointer(&header)), [2]uintptr{word, word}
		take(*(*map[string]int)(unsafe.Pointer(&pointer)), *(*error)(unsafe.Pointer(&pair)))
	}
	fmt.Println("unharmed")
}
