// Makes the same system calls, on its first thread, for each byte of its input.
package main

import (
	"os"
	"runtime"
)

func init() {
	runtime.LockOSThread()
}

func main() {
	os.Stdout.WriteString("ready\n")
	for one := make([]byte, 1); ; {
		if count, _ := os.Stdin.Read(one); count == 0 {
			return
		}
		os.WriteFile("data.txt", []byte("hello"), 0600)
		os.ReadFile("data.txt")
		os.Stat("/nowhere")
		os.Remove("data.txt")
		os.Stdout.WriteString("done\n")
	}
}
