// A function with strings, slices and a global, which prints its values and grows its stack.
package main

import "fmt"

type Item struct {
	Name  string
	Price float64
	Sizes []int
}

var sold int

//go:noinline
func deep(n int) int {
	var room [256]int
	if room[n%256] = n; n == 0 {
		return 0
	}
	return deep(n-1) + room[n%256]
}

//go:noinline
func sell(item *Item, count int, note string) int {
	result := deep(count * 100)
	sold += count
	fmt.Printf("%s %.2f %d %s %d %d\n", item.Name, item.Price, item.Sizes[1], note, sold, result)
	return result
}

func main() {
	item := &Item{"tea", 2.5, []int{4, 5, 6}}
	for count := 1; count < 4; count++ {
		sell(item, count, "to go")
	}
}
