const started = document.getElementById("started");
started.textContent = formatUtc(started.textContent);
document.getElementById("duration").textContent = formatSeconds(data.seconds);
showFailures();
showTable();
showCharts();
showTrends();
showCertificate();
