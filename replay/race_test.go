//go:build race

package replay_test

// The detector makes a simulation ten times as slow.
const defaultWorlds = 40
