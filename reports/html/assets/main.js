document.getElementById("duration").textContent = formatSeconds(data.seconds);
showFailures();
showTable();
showCharts();
showTrends();
showCertificate();
