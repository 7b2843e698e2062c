# Puts a page, its style, its scripts and Chart.js into one C++ source, as page() and page_policy() of a namespace.
# Takes -DHTML, -DSTYLE, -DSCRIPTS, -DCHART_JS (which may be empty), -DNAMESPACE and -DOUTPUT.
set(script "")
if(CHART_JS)
  file(READ ${CHART_JS} script)
endif()
string(REGEX REPLACE "//# sourceMappingURL=[^\n]*" "" script "${script}")
foreach(file IN LISTS SCRIPTS)
  file(READ ${file} text)
  string(APPEND script "\n${text}")
endforeach()
file(READ ${STYLE} style)
file(READ ${HTML} page)
string(REPLACE "<style></style>" "<style>${style}</style>" page "${page}")
string(REPLACE "<script></script>" "<script>${script}</script>" page "${page}")

# A content security policy wants its hashes in Base64.
function(policy_hash text result)
  string(SHA384 hex "${text}")
  set(alphabet ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  foreach(start RANGE 0 93 3)
    string(SUBSTRING ${hex} ${start} 3 twelve_bits)
    foreach(operator / %)
      math(EXPR index "0x${twelve_bits} ${operator} 64")
      string(SUBSTRING ${alphabet} ${index} 1 digit)
      string(APPEND digits ${digit})
    endforeach()
  endforeach()
  set(${result} "'sha384-${digits}'" PARENT_SCOPE)
endfunction()
policy_hash("${script}" script_hash)
policy_hash("${style}" style_hash)

file(WRITE ${OUTPUT} "#include <string_view>
namespace prorata::${NAMESPACE} {
std::string_view page() { return R\"embedded(${page})embedded\"; }
std::string_view page_policy() {
  return \"default-src 'none'; connect-src 'self'; img-src data:; script-src ${script_hash}; style-src ${style_hash}\";
}
}
")
