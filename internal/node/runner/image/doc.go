// Package image pulls container images into a bounded cache of unpacked trees.
//
// A tree enters the cache only whole and with every digest verified, and an
// archive can write nothing outside its tree. The cache opens an image only to
// credentials that its repository has accepted for it.
package image
