#pragma once

// The files under assets/ and the packaged Chart.js, as embed_assets.cmake found them.
namespace heapstress::html {

extern const char* const kPageTemplate;
extern const char* const kPageStyle;
extern const char* const kPageScript;
extern const char* const kChartLibrary;
extern const char* const kChartLicence;

}  // namespace heapstress::html
