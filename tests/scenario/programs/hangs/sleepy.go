// Prints the id of its thread, which then blocks in a read.
package main

import (
	"fmt"
	"runtime"
	"syscall"
)

//go:noinline
func listen() {
	var data [1]byte
	syscall.Read(0, data[:])
}

func main() {
	runtime.LockOSThread()
	fmt.Println(syscall.Gettid())
	listen()
}
