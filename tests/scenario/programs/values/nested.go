package main

func main() {
	total := 0
	for outer := 0; outer < 20; outer++ {
		for _, letter := range "abc" {
			total += int(letter) /* inner */
		}
		println(outer, total)
	}
}
