/* SPDX-License-Identifier: MIT */
/*
 * In every model a process is a loop over its steps, and next[] says which is due. A step is about
 * one system call. The search tries every order, so a process may be stopped between any two.
 * Variables that are `hidden` mean nothing outside one step; a failed check is named by one.
 */
#define N 3
#define NONE 255

#define at(step) (next[me] == step)
#define go(step) next[me] = step

/* Sets of processes */
#define EVERYONE 7
#define bit_of(p) (1 << p)
#define has(set, p) ((set) >> p & 1)
