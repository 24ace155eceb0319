const started = document.getElementById("started");
started.textContent = formatUtc(started.textContent);
document.getElementById("duration").textContent = formatSeconds(data.seconds);
showAnswer();
showFailures();
showCertificate();
showTable();
showCharts();
showTrends();
