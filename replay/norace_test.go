//go:build !race

package replay_test

// A change to the machine or the player deserves more: go test ./replay -worlds 1000
const defaultWorlds = 200
