//go:build !race

package replay_test

const defaultWorlds = 1000
