prorata_library(consensus
  SOURCES agreement.cpp flap_damper.cpp membership.cpp negotiation.cpp rate_model.cpp view.cpp
  USES topology)
