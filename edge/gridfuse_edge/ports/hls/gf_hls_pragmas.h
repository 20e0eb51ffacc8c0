/* Directives in the words of Vitis HLS, which defines __SYNTHESIS__. For another tool, change them here. */
#ifndef GF_HLS_PRAGMAS_H
#define GF_HLS_PRAGMAS_H

#ifdef __SYNTHESIS__
#define GF_QUOTED_PRAGMA(text) _Pragma(#text)
#define GF_HLS(text) GF_QUOTED_PRAGMA(HLS text) /* the second step expands the constants within */
#else
#define GF_HLS(text)
#endif

#define GF_AT_MOST(turns) GF_HLS(LOOP_TRIPCOUNT max = (turns))
#define GF_PIPELINED(turns) GF_AT_MOST(turns) GF_HLS(PIPELINE)

#endif
