"""The learner's hot loops. They are one extension, since each extension slows the build.

Throughout, a log-density is linear between increasing nodes. `step` is 0 on the reals and 1 on
the integers, where a segment [u, v) holds u but not v and its integral is a sum.
"""

include "_segments.pxi"
include "_likelihood.pxi"
include "_cells.pxi"
include "_path.pxi"
